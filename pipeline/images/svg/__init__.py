"""SVG: reading the file, gathering all that it names, and drawing it with resvg."""
