"""The settings. One declaration gives each its flag, variable, file key, keyword and docs."""
