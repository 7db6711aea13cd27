"""The claims of the papers, checked against a run folder."""
