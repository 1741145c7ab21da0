"""Finding and ranking memories and passages: reading a query, candidates, features, the gate and the embedders."""
