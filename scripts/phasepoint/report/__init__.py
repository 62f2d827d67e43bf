"""Pages and tables that show what the other stages found."""
