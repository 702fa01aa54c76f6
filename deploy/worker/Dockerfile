# Your workflows, on top of the image from ../Dockerfile. Copy this folder to start.
FROM headrace
USER root
COPY requirements.txt ./
RUN pip install --no-cache-dir --requirement requirements.txt && pip check
COPY . ./
USER 10001:10001
CMD ["worker", "app.py"]
