"""Results for people: the terminal summary, report.html and their JSON, from one `Report`."""
