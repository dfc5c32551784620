cimport cython

from callsieve.engine.charset cimport CharSet

cdef Py_ssize_t _BLOCK

@cython.final
cdef class Openers:
    cdef readonly list words
    cdef readonly CharSet gate
    cdef object _automaton
    cdef str _singles
    cdef Py_ssize_t _longest

    @cython.locals(visible=str, char=str, index=Py_ssize_t)
    cdef Py_ssize_t find(self, str text, Py_ssize_t start, Py_ssize_t end) except -1
    cdef Py_ssize_t _first_hit(self, str visible) except -1
