"""The background process that keeps the model warm. Its client is `zmem.system.daemon_client`."""
