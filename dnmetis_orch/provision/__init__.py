"""Making a host what a scenario declares: its toolkit, devices and packages."""
