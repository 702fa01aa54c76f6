"""Intake: accepts deliveries, and stores each as an event with its executions."""
