@head = addrspace(1) global ptr addrspace(1) @tail
@tail = addrspace(1) global ptr addrspace(1) @head

define ptx_kernel void @k(ptr addrspace(1) %out) {
  %next = load ptr addrspace(1), ptr addrspace(1) @head
  store ptr addrspace(1) %next, ptr addrspace(1) %out
  ret void
}
