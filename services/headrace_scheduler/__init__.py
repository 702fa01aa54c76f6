"""The scheduler: owns every transition of an execution after its creation."""
