declare <4 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16(<16 x half>, <16 x half>, <4 x float>)

define amdgpu_kernel void @k(ptr addrspace(1) %tile, ptr addrspace(1) %out) {
  %a = load <16 x half>, ptr addrspace(1) %tile
  %square = call <4 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16(<16 x half> %a, <16 x half> %a, <4 x float> zeroinitializer)
  store <4 x float> %square, ptr addrspace(1) %out
  ret void
}
