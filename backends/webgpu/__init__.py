"""Any GPU with Vulkan, Metal or DirectX 12: WGSL through wgpu."""
