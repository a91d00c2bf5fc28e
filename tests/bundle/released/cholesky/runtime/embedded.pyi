"""What the bundler writes into the file in this module's place."""

TARGET_GPU: str
CUDA_SOURCE: str
CPP_SOURCE: str
ROUTE_TABLES: dict[str, str]
