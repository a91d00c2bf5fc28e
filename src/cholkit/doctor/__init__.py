"""What this machine has of the things that cholkit and its kernels need."""
