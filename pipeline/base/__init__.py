"""What every stage uses: errors, limits, regions, files and the report."""
