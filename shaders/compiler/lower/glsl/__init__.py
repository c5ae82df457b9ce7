"""Where lowering GLSL differs from lowering WGSL."""
