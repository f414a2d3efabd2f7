"""A real package has GeluV2's source here. The emulator takes op_impl/emulator/GeluV2.onnxtxt."""
