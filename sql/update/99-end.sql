DROP PROCEDURE jmsq._extend_function;
