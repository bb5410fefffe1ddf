"""The ray caster, compiled by numba.

Everything here works in the head's frame, in float32 millimetres: x to the subject's left, y down
and z into the head. A height is -z.

`optics` says where a ray goes. `eyeball`, `skin`, `lashes` and `spectacles` give it a tone, and
`room` relights that. Each begins with the constants of its look. What differs between people comes
in the `records`.

Code that runs for each pixel computes both sides of a choice and then picks one, so that the
compiler can shade many pixels in one instruction. Edges and textures are softened by the view's
blur, which stands in for supersampling.
"""
