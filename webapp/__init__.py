"""The Django site: pages, REST API and the job table."""
