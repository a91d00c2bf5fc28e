"""What runs when `custom_kernel` is called: dispatch, drivers and the extension loader."""
