"""The pages. Each takes a `Visit`, asks the API, and fills a template."""
