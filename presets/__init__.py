"""Built-in presets and starter jobs, as TOML."""
