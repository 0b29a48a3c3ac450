"""What exists outside a store: folders and data centres."""
