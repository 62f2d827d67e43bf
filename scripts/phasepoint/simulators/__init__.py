"""One folder for each tool that takes regions: its export and its reader."""
