"""One module for each host: its payloads, its transcripts and its installation. `common` has what they share."""
