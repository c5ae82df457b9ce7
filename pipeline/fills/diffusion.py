from dataclasses import replace

from ...backends.errors import OutOfMemory
from ..base.errors import located
from ..base.limits import checked_size
from ..base.region import Region, X, Y
from ..diffusion import layout
from ..diffusion.provider import UNUSABLE, DiffusionProvider, DiffusionSource
from ..diffusion.request import PictureRequest
from ..graph.makers import format_of
from ..graph.nodes import Stored
from ..language.paths import Pattern
from ..picture.context import Context
from ..picture.picture import Picture
from ..picture.scaling import fitted
from . import diffusion_requests as requests
from .diffusion_guides import Framing, Guides
from .diffusion_keys import DiffusionKeys
from .noise import Noise

# Beyond these, a picture looks soft or distorted.
_LARGE_ENLARGEMENT, _VISIBLE_STRETCH = 4.0, 1.03


class Diffusion(DiffusionKeys, frozen=True):
    """A picture from a diffusion model. Its latents are cached, and mixed between states."""

    runs_a_model = True

    def make(self, size: tuple[int, int] | None, context: Context) -> Picture:
        box = size or context.size
        guides = Guides(self, box, context)
        return guides.repainted(self._generated(box, guides, context))

    def _generated(self, box: tuple[int, int], guides: Guides, context: Context) -> Picture:
        shown = requests.states_shown(self, context)
        requests.watch_add_ons(self, context)
        provider = DiffusionProvider.of(context.inputs.environment)
        cache = provider.cache(self.cache)
        try:
            ensemble = requests.ensemble_of(self, provider)
            upscaling = requests.upscaling_of(self, provider)
        except UNUSABLE as error:
            return self._noise(error, box, context)
        model, given = ensemble.model, self.latent if isinstance(self.latent, Pattern) else None
        if not given:
            requests.tell_of_unused_keys(self, model, context)

        def request_for(latent: tuple[int, int]) -> PictureRequest:
            if given:
                request = requests.decoding_request(self, given, ensemble, cache, latent, context)
            else:
                request = requests.denoising_request(
                    self, ensemble, cache, latent, shown, guides, context
                )
            if upscaling and (box[X] > request.size[X] or box[Y] > request.size[Y]):
                request = replace(request, upscaling=upscaling)
                with located(self.where.child("upscaler")):
                    checked_size(*request.result_size)
            return request

        latent = asked = requests.latent_of(self, box, model, context)
        request = request_for(latent)
        first_obstacle = obstacle = provider.obstacle(request)
        while obstacle:
            shrinks = self.fallback == "smaller" and isinstance(obstacle, OutOfMemory) and not given
            if not (shrinks and (less := layout.smaller(latent, model.shape))):
                return self._noise(obstacle, box, context)
            request = request_for(latent := less)
            obstacle = provider.obstacle(request)
        files = context.inputs.used.snapshots.copy()
        source = DiffusionSource(provider, request, files)
        if latent != asked:
            what = "a latent of {}x{}".format(*latent)
            source = DiffusionSource(
                provider, request, files, lambda: self._degrade(what, first_obstacle, context)
            )
        provider.reserve(request)
        window, format = Region.of_size(*request.result_size), format_of("uint16", 3, False)
        node = Stored(window, True, f"diffusion {model.name}", format, source)
        picture = Picture(node, window, guides.painted_space, False)
        return self._fitted(context.converted(picture, context.working), box, context)

    def _noise(self, cause: Exception, box: tuple[int, int], context: Context) -> Picture:
        if self.fallback == "error" and isinstance(cause, OutOfMemory):
            raise OutOfMemory(f"{cause}; raise --memory, lower latent, or set fallback")
        if self.fallback != "noise":
            raise cause
        self._degrade("noise", cause, context)
        return Noise(seed=self.seed, octaves=6, where=self.where).make(box, context)

    def _degrade(self, what: str, cause: Exception | None, context: Context) -> None:
        context.inputs.environment.recorder.fall_back(
            f"{self.where.key} falls back to {what}: {cause}"
        )

    def _fitted(self, picture: Picture, box: tuple[int, int], context: Context) -> Picture:
        own, notify = picture.display.size, context.inputs.notify
        framing = Framing(own, box, context.wrap)
        scales, stretches = framing.scales, framing.stretches
        sizes = "{}x{} to {}x{}".format(*own, *box)
        if stretches and max(scales) > _VISIBLE_STRETCH * min(scales):
            notify(
                f"{self.where.key} is stretched from {sizes}, since cutting it would leave a seam; "
                "give latent the layer's proportions"
            )
        if max(scales) >= _LARGE_ENLARGEMENT:
            notify(
                f"{self.where.key} is enlarged {max(scales):.3g} times, from {sizes}; "
                "a larger latent, or an upscaler, gives more detail"
            )
        return fitted(
            picture, box, "stretch" if stretches else "cover", "auto", context.edges(None)
        )
