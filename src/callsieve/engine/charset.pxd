cimport cython

cdef bint _compiled
cdef Py_ssize_t _LONG, _BLOCK

@cython.final
cdef class CharSet:
    cdef readonly str chars
    cdef readonly dict followers
    cdef bint _few
    cdef object _search
    cdef bytes _table
    cdef str _wide

    @cython.locals(table=cython.p_const_uchar, index=Py_ssize_t, char=Py_UCS4, followers=str)
    cpdef Py_ssize_t find(self, str text, Py_ssize_t start, Py_ssize_t end) except -1
    cdef bint misses(self, str text) except -1
    @cython.locals(index=Py_ssize_t, char=str)
    cdef Py_ssize_t _leap(self, str text, Py_ssize_t start, Py_ssize_t end) except -1

@cython.final
cdef class StringBody:
    cdef object _match

    cdef Py_ssize_t skip(self, str text, Py_ssize_t start, Py_ssize_t end) except -1
