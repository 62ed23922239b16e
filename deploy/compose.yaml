# A daemon and two tenants' programs. Build the image as Containerfile says, and then:
#   docker compose -f deploy/compose.yaml up
# As it stands the daemon uses the CPU. Uncomment the lines for your GPU.
name: hipgraph

# Any image with a HIP program can be a client. It needs the library, LD_AUDIT and a tenant's socket.
x-client: &client
  image: hipgraphd
  network_mode: none
  depends_on:
    library: { condition: service_completed_successfully }
  environment:
    LD_AUDIT: /opt/hipgraph-client/libhipgraph-audit.so
    HIPGRAPH_WAIT: 60

services:
  daemon:
    image: hipgraphd
    command: [--config, /etc/hipgraphd/hipgraphd.conf]
    configs: [{ source: settings, target: /etc/hipgraphd/hipgraphd.conf }]
    # It warns that these are open to every user, but here that is only this container's.
    volumes: ["web:/run/hipgraphd/web", "batch:/run/hipgraphd/batch", "compiled:/root/.nv"]
    network_mode: none
    stop_grace_period: 45s
    healthcheck: { test: [CMD, hipgraph, status] }
    # AMD:
    # devices: [/dev/kfd, /dev/dri]
    # NVIDIA:
    # gpus: all

  library:
    image: hipgraphd
    entrypoint: [cp, -a, --remove-destination, /opt/hipgraph/lib/hipgraph/., /library]
    volumes: ["library:/library"]
    network_mode: none

  web:
    <<: *client
    entrypoint: [/opt/hipgraph/examples/decode]
    volumes: ["library:/opt/hipgraph-client:ro", "web:/run/hipgraphd:ro"]

  batch:
    <<: *client
    entrypoint: [/opt/hipgraph/examples/heat, "512"]
    volumes: ["library:/opt/hipgraph-client:ro", "batch:/run/hipgraphd:ro"]

volumes: { library: {}, web: {}, batch: {}, compiled: {} }

configs:
  settings:
    content: |
      [tenant web]
      listen = /run/hipgraphd/web/hipgraphd.sock
      memory = 1G
      weight = 3

      [tenant batch]
      listen = /run/hipgraphd/batch/hipgraphd.sock
      memory = 4G
