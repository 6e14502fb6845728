# Not run by this project's tests. Build it from the root of the checkout.
FROM python:3.13-slim
COPY pyproject.toml README.md LICENSE /src/
COPY pyresque /src/pyresque
RUN pip install --no-cache-dir '/src[alerts,web]'

WORKDIR /app
COPY examples/comments/jobs.py .
USER 65534
HEALTHCHECK CMD ["pyresque", "health", "--live"]
# The worker reaps orphans itself, so it needs no init process.
CMD ["pyresque-worker"]
