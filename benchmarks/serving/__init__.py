"""Speed and memory of a real gateway over HTTP, each beside a floor or a peer from the same run."""
