description: Loads everything each night, once the project is published.
schedule: {cron: 0 2 * * *}
retries: 2
