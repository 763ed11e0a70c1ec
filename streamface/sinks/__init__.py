"""Where events go: the terminal, files, the store, MQTT and webhooks."""
