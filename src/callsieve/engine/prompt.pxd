cimport cython

from callsieve.engine.program cimport Program, Step

cdef int CHOICE, ID_START, JSON, KEY, LITERAL, RAW, SETTLE, STREAM, WORD

cpdef str opening_in(Program program, str prompt)

@cython.locals(entry=Step, first=Step, blank=Step, look=Step, again=Step)
cpdef Step entry_after(Program program, str opening)

@cython.locals(step=Step, index=Py_ssize_t, waiting=list, seen=set)
cdef bint _opens(Step entry, str tail, Py_ssize_t start, Py_ssize_t end) except -1
