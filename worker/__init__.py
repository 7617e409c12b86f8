"""The Celery worker: it claims jobs, runs their steps and stores what they make."""
