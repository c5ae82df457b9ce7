"""The codecs' inner loops. A run that finds them compiled in the cache imports none of these."""
