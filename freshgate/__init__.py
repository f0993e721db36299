"""The library under the API, the workflows and the worker. It is not a public interface."""
