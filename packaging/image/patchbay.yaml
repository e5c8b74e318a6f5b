# The image's config, until you mount your own over /etc/patchbay.
listen: 0.0.0.0:7373

# Make a key with: docker exec CONTAINER patchbay keys new NAME
auth:
  required: true
