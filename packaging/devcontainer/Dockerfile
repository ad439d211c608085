FROM debian:12
COPY cordon_*.deb /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends /tmp/cordon_*.deb git curl ca-certificates && rm /tmp/cordon_*.deb
COPY managed-settings.json /etc/claude-code/
RUN useradd --create-home --shell /bin/bash dev
USER dev
