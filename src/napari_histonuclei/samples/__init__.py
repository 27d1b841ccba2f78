"""Built-in images to try the plugin on."""
