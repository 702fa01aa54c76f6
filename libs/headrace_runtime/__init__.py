"""What every service needs: settings, the bus, serving and logs."""
