"""Hand-off notes, with which work goes on after a compaction, in a new session or in another agent."""
