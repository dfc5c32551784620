cimport cython

cdef bint _compiled

@cython.final
cdef class CharSet:
    cdef readonly str chars
    cdef object _search
    cdef bytes _table
    cdef str _wide

    @cython.locals(table=cython.p_const_uchar, index=Py_ssize_t, char=Py_UCS4)
    cpdef Py_ssize_t find(self, str text, Py_ssize_t start, Py_ssize_t end) except -1

@cython.final
cdef class StringBody:
    cdef object _match

    cdef Py_ssize_t skip(self, str text, Py_ssize_t start, Py_ssize_t end) except -1
