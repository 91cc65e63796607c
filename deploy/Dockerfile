# From the repository's root: docker build --file deploy/Dockerfile --tag hardness-monitor .
FROM python:3.11-slim-bookworm AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY reference reference
COPY monitor monitor
RUN python -m venv /opt/hardness-monitor
RUN /opt/hardness-monitor/bin/pip install --no-cache-dir --compile --constraint constraints.txt '.[postgres,s3,registry,msk]'
# The demo fits and scores, which leaves numba's compiled loops on disk. It also shows that the install works.
RUN NUMBA_CACHE_DIR=/opt/hardness-monitor/numba-cache /opt/hardness-monitor/bin/hardness-monitor demo
RUN chmod -R a+rX /opt/hardness-monitor/numba-cache

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/hardness-monitor hardness
COPY --from=build /opt/hardness-monitor /opt/hardness-monitor
COPY deploy/entrypoint.sh /opt/hardness-monitor/entrypoint.sh
ENV PATH=/opt/hardness-monitor/bin:$PATH \
    NUMBA_CACHE_DIR=/tmp/numba-cache \
    OMP_NUM_THREADS=1 \
    OPENBLAS_NUM_THREADS=1 \
    PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /var/lib/hardness-monitor
EXPOSE 8464 9464
ENTRYPOINT ["sh", "/opt/hardness-monitor/entrypoint.sh"]
CMD ["run"]
