"""From a request to train to a version that is ready to publish."""
