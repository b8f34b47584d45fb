define void @k(ptr %first, ptr %next, ptr addrspace(1) %out) {
entry:
  indirectbr ptr %first, [label %step, label %done]

step:
  store volatile i32 1, ptr addrspace(1) %out
  br i1 false, label %fault, label %dispatch

dispatch:
  indirectbr ptr %next, [label %step, label %done]

fault:
  store i32 -1, ptr addrspace(1) %out
  ret void

done:
  ret void
}
