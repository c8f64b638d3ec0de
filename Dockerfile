FROM python:3.11-slim

WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY api api
COPY domain domain
COPY projections projections
COPY workers workers
RUN pip install --no-cache-dir --constraint constraints.txt . \
    && useradd --create-home --uid 10001 rowledger

USER rowledger
WORKDIR /home/rowledger
EXPOSE 8000
ENTRYPOINT ["rowledger"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
