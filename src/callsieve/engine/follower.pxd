cimport cython

from callsieve.engine.json_scanner cimport JsonScanner, Rules
from callsieve.engine.program cimport Step
from callsieve.engine.tape cimport Tape

cdef int MORE

@cython.final
cdef class Follower:
    cdef Tape _tape
    cdef Rules _rules
    cdef list _steps, _waiting
    cdef JsonScanner _scanner
    cdef Py_ssize_t _start, reached

    cdef void add(self, list begun, Py_ssize_t released_from)
    cdef bint is_idle(self) except -1
    cdef bint covers(self, Py_ssize_t position) except -1
    cdef void advance(self, Py_ssize_t target)
    @cython.locals(step=Step, scanner=JsonScanner, start=Py_ssize_t)
    cdef void _begin_next(self)
