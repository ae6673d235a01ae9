"""Built-in adapters. They run in workers, so they never import the rest of synthgate."""
