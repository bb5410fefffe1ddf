"""Triangle meshes in and out. This needs the `gl` extra; nothing else imports it."""
