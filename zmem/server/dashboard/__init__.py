"""The store at a glance, for the dashboard: topics, trends, documents, and a sample store to show them with."""
