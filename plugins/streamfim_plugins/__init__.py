"""The built-in plugins. They import from streamfim only what the plugin guide lists for any author."""
