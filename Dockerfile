ARG BASE=python:3.13-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/softmax
WORKDIR /src
COPY requirements/ requirements/
RUN /opt/softmax/bin/pip install --no-cache-dir --requirement requirements/run.txt
COPY pyproject.toml README.md ./
COPY model_core/ model_core/
COPY service/ service/
# With --build-arg EXTRAS=s3, the image can keep its models in a bucket.
ARG EXTRAS=""
# With --build-arg EMBEDDER=Xenova/all-MiniLM-L6-v2, it holds that embedder and needs no network.
ARG EMBEDDER=""
RUN /opt/softmax/bin/pip install --no-cache-dir --constraint requirements/dev.txt \
        ".${EXTRAS:+[$EXTRAS]}" ${EMBEDDER:+".[embed]"} \
    && /opt/softmax/bin/pip uninstall --yes pip
RUN [ -z "$EMBEDDER" ] || /opt/softmax/bin/python -c "import shutil, service.embedding as e; \
shutil.copytree(e.find_source('$EMBEDDER').folder, '/opt/softmax/embedders/$EMBEDDER', \
copy_function=shutil.copyfile)"

FROM ${BASE}
RUN useradd --uid 10001 --no-create-home softmax && install -d -o softmax -g softmax /models
COPY --from=build /opt/softmax /opt/softmax
ENV PATH=/opt/softmax/bin:$PATH SOFTMAX_MODELS_DIR=/models SOFTMAX_HOST=0.0.0.0
ARG EMBEDDER=""
ENV SOFTMAX_EMBEDDER=${EMBEDDER:+/opt/softmax/embedders/$EMBEDDER}
USER 10001
VOLUME /models
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=20s CMD \
    ["python3", "-c", "import http.client as h, os; p = os.getenv('SOFTMAX_PORT', ''); c = h.HTTPConnection('127.0.0.1', int(p) if p.isdecimal() else 8000); c.request('GET', '/health/ready'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["softmax"]
CMD ["serve"]
