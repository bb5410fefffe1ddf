"""The built-in studies, as TOML files."""
