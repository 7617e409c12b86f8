"""The mathematics: arrays in, arrays out. Imports only torch, numpy, scipy and safetensors."""
