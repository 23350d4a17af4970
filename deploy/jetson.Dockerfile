# A worker for JetPack 6.1 or 6.2, with neither Django nor torch. Build on the Jetson, from the
# repository's root, with NVIDIA's onnxruntime_gpu wheel for that JetPack in deploy/wheels/.
FROM nvcr.io/nvidia/l4t-jetpack:r36.4.0
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 --create-home --groups video crossfix \
    && install --directory --owner crossfix --mode 700 /cache
WORKDIR /source
COPY . .
# NVIDIA's wheels are built against NumPy 1, which CuPy 14 and OpenCV 4.12 have left.
RUN python3 -m venv /opt/crossfix \
    && /opt/crossfix/bin/pip install --no-cache-dir \
        ./deploy/worker deploy/wheels/onnxruntime_gpu-*.whl 'cupy-cuda12x==13.*' 'numpy<2'
ENV PATH=/opt/crossfix/bin:$PATH CROSSFIX_CACHE=/cache CUPY_CACHE_DIR=/cache/cupy
ENV CROSSFIX_PROVIDER=tensorrt
USER crossfix
WORKDIR /cache
VOLUME /cache
ENTRYPOINT ["crossfix"]
CMD ["worker"]
